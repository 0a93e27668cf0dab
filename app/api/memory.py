"""Giving freed memory back to the system."""

import ctypes
import platform


def release_freed() -> None:
    """glibc otherwise keeps it: about 150 MB after CAM++ loads, for one."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
