"""What every compiled kernel needs: the Numba decorator, array types and a few processor instructions."""
