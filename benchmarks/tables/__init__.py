"""How good the model is that a search on a table returns, beside boosted trees and modern networks."""
