"""One codec for each type of file: `parse` gives a document of typed values, and `serialize` writes one back."""
