"""One trainer, the recipes that set it up and the tasks that it trains."""
