diagnostics:
