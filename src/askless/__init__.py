"""Label bank transactions for less: ask people only where rules and model fall short."""
