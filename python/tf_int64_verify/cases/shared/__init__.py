"""What the cases of several families use. It registers no case."""
