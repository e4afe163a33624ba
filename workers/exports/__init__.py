"""An audience as a file: who is in it now, and how it is written."""
