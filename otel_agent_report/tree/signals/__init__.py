"""Signals: signs of trouble that raise no error. The rules prefer a miss to a false alarm."""
