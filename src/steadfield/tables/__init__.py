"""Reading tables as people save them, and writing CSV that a spreadsheet cannot run."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
