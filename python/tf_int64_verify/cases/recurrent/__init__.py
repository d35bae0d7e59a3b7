"""Recurrent layers and the CTC loss."""
