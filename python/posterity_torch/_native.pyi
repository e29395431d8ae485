# Only this package calls the extension, through the typed classes around it.
from typing import Any

def __getattr__(name: str) -> Any: ...
