"""The notification policy: a state machine from zone reports, commands and time to notifications.

It has no clock and does no I/O, so the daemon and a replay share it. Its stages are, in order:
`grouping`, `triggers` (with the repeats), `suppression`, `escalation` and `batching`.
"""
