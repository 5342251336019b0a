"""Handing answers on: to a file, or to a project that starts from this one."""
