"""The paper's experiments: every method trained and flown on the same terms."""
