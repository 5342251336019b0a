"""The HTTP API. A handler converts, delegates and converts back."""
