"""Support vector methods.

The kernels, losses, dual problem and coordinate descent depend only on NumPy, because the daemon imports
them.
"""
