"""What Python, Numba and other compiled code all call: functions over structs, without the GIL."""
