"""`./build.sh evidence`: gathers on a real GPU what the simulator can only predict."""
