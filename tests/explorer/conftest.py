from support.browser import visit, window  # noqa: F401
