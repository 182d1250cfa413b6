"""The notification policy's input and output in the daemon: storage, delivery and replies."""
