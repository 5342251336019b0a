"""The tags that start the fields of a SEPA purpose, as alternatives in a regular expression."""

# Groups' ids depend on these, so a change needs a new version of the normaliser.
REFERENCE_TAGS = "EREF|MREF|KREF|CRED|DEBT|COAM|OAMT|IBAN|BIC"
TEXT_TAGS = "SVWZ|ABWA|ABWE"
