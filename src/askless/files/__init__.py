"""Reading the files that banks export, and writing labelled ones."""
