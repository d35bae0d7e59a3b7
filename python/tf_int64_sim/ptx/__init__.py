"""Translates one PTX kernel to C++, which the simulator compiles and runs."""
