"""Playing the model's part from a recorded run.

`wire` and `server` speak the providers' APIs, `recording` reads what each call answered, `conversation` and
`matching` find the call that a request stands for, `redirect` points clients here, and `playback` joins them.
"""
