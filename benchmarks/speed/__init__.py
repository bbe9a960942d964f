"""One module an area. Its docstring is a title and a method; ``rows()`` yields its timings."""
