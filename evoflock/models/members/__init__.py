"""What a saved model is made of: networks, boosted trees and a linear model. Each is saved as arrays and JSON."""
