"""The ONNX operators that some TensorRT release has no importer for, to tell them from custom ops."""

STANDARD_OPS = frozenset(
    """AffineGrid Attention Bernoulli BitCast BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor
    BlackmanWindow CastLike CausalConvWithState Celu CenterCropPad Col2Im Compress ConcatFromSequence
    ConvInteger CumProd CumSum DFT DeformConv DequantizePacked Det DynamicQuantizeLinear Einsum Expm1
    EyeLike GatherElements GatherND GeGLU Gelu GreaterOrEqual GridSample GroupNormalization GroupedMatMul
    HammingWindow HannWindow HardSwish Hardmax ImageDecoder InstanceNormalization IsInf IsNaN
    LayerNormalization LessOrEqual LinearAttention Log1p LogCumSumExp LpNormalization MatMulInteger
    MaxRoiPool MaxUnpool MeanVarianceNormalization MelWeightMatrix Mish Mod Multinomial
    NegativeLogLikelihoodLoss NonMaxSuppression NonZero OneHot Optional OptionalGetElement
    OptionalHasElement Pack QLinearConv QLinearMatMul RMSNormalization RandomNormal RandomNormalLike
    RandomUniform RandomUniformLike Range Reciprocal Resize ReverseSequence RoiAlign RotaryEmbedding Round
    STFT Scatter ScatterElements ScatterND SequenceAt SequenceConstruct SequenceEmpty SequenceErase
    SequenceInsert SequenceLength SequenceMap Shrink Sign SoftmaxCrossEntropyLoss SplitToSequence SwiGLU
    Swish TensorScatter TfIdfVectorizer Trilu Unique Unpack Where Xor""".split()
)
