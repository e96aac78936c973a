"""Neural networks as objectives: their data, the stack that trains them, and the honest finish."""

from evoflock.search.registry import Entry, Registry

MODELS = Registry(
    "model",
    {
        "bn-mlp": Entry("evoflock.models.bn_mlp:BatchNormMLP", "perceptron with batch norm, for tables"),
        "bp": Entry("evoflock.models.bp:BackPropagation", "one tanh layer, for evolving initial weights"),
        "arctan": Entry("evoflock.models.arctan:ArctanNetwork", "arctan units, for the restart search"),
        "cnn-lstm": Entry("evoflock.models.cnn_lstm:ConvolutionalLSTM", "convolutions and an LSTM, for a series"),
        "doc2vec-bilstm": Entry("evoflock.models.doc2vec_bilstm:Doc2VecBiLSTM", "next-visit risks, from visit codes"),
    },
)

SEARCHES = Registry(
    "search",
    {
        "architecture": Entry(
            "evoflock.models.architecture:ArchitectureSearch", "hyperparameters, scored by cross-validation"
        ),
        "weights": Entry("evoflock.models.weights:WeightSearch", "initial weights of one network"),
    },
)
