"""Playing the model's part from a recorded run.

`wire` and `server` speak the providers' APIs, `conversation` and `recording` find the recorded call that a
request stands for, and `playback` joins the two.
"""
