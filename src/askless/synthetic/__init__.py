"""Made-up but lifelike bank transactions, for the demo, tests and benchmarks."""

from askless.synthetic.transactions import generate, write_bank, write_sample
from askless.synthetic.vocabulary import CLASSES, keyword_table

__all__ = ["CLASSES", "generate", "keyword_table", "write_bank", "write_sample"]
