"""The descriptions that a study is made of."""
