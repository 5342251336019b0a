"""What the product is about: classes, accounts, money, states, settings. It does no I/O."""
