"""Is a backtested strategy worth trading? Start with :func:`validate`.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that
``import foldwise`` costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
