"""Neural networks as objectives: their data, the stack that trains them, and the honest finish."""

from evoflock.search.registry import Listing, Registry

MODELS = Registry(
    "model",
    {
        "mlp": Listing(
            "evoflock.models.networks.mlp:ModernMLP", "perceptrons with embeddings; the default for a table"
        ),
        "bn-mlp": Listing("evoflock.models.networks.bn_mlp:BatchNormMLP", "perceptron with batch norm, for tables"),
        "bp": Listing("evoflock.models.networks.bp:BackPropagation", "one tanh layer, for evolving initial weights"),
        "arctan": Listing("evoflock.models.networks.arctan:ArctanNetwork", "arctan units, for the restart search"),
        "cnn-lstm": Listing(
            "evoflock.models.networks.cnn_lstm:ConvolutionalLSTM", "convolutions and an LSTM, for a series"
        ),
        "doc2vec-bilstm": Listing(
            "evoflock.models.networks.doc2vec_bilstm:Doc2VecBiLSTM", "next-visit risks, from visit codes"
        ),
    },
)

SEARCHES = Registry(
    "search",
    {
        "architecture": Listing(
            "evoflock.models.searches.architecture:ArchitectureSearch", "hyperparameters, scored by cross-validation"
        ),
        "weights": Listing("evoflock.models.searches.weights:WeightSearch", "initial weights of one network"),
    },
)
