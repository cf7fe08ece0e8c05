#include "bench/matmul/shapes.hpp"

namespace tilery::bench {

std::vector<Shape> model_shapes() {
  return {
      {128, 768, 768, "BERT-base output"},
      {384, 768, 2304, "BERT-base QKV"},
      {128, 3072, 768, "BERT-base FFN down"},
      {256, 1024, 4096, "BERT-large FFN up"},
      {32, 384, 384, "MiniLM output"},
      {12, 384, 1536, "MiniLM FFN up"},
      {256, 1536, 384, "MiniLM FFN down"},
      {197, 768, 2304, "ViT-B QKV"},
      {50, 3072, 768, "CLIP ViT-B/32 FFN down"},
      {3136, 96, 288, "Swin-T QKV"},
      {1, 768, 2304, "GPT-2 QKV"},
      {8, 3072, 768, "GPT-2 FFN down"},
      {1, 768, 50257, "GPT-2 logits"},
      {1, 4096, 4096, "Llama-2-7B output"},
      {4, 4096, 11008, "Llama-2-7B FFN up"},
      {16, 4096, 4096, "Llama-2-7B output"},
      {32, 8192, 2048, "Llama-3.2-1B FFN down"},
      {64, 896, 4864, "Qwen2-0.5B FFN up"},
      {64, 896, 128, "Qwen2-0.5B key"},
      {512, 4096, 8, "Mixtral router"},
      {1500, 384, 384, "Whisper-tiny output"},
      {1500, 512, 2048, "Whisper-base FFN up"},
      {48, 512, 2048, "T5-small FFN up"},
      {12544, 147, 64, "ResNet-50 conv1"},
      {3136, 64, 256, "ResNet-50 conv2"},
      {784, 1152, 128, "ResNet-50 conv3"},
      {196, 2304, 256, "ResNet-50 conv4"},
      {49, 4608, 512, "ResNet-50 conv5"},
      {1, 2048, 1000, "ResNet-50 classifier"},
      {12544, 16, 96, "MobileNetV2 expansion"},
      {3136, 144, 24, "MobileNetV2 projection"},
      {2048, 13, 512, "DLRM bottom"},
      {128, 479, 1024, "DLRM top"},
      {2048, 256, 1, "DLRM output"},
  };
}

std::vector<Shape> regime_shapes() {
  return {
      {.m = 512, .k = 512, .n = 512, .constant = false, .transpose_a = true},
      {.m = 512, .k = 512, .n = 512, .constant = false, .transpose_b = true},
      {.m = 128, .k = 768, .n = 3072, .transpose_b = true},
      {.m = 1, .k = 4096, .n = 4096, .constant = false, .transpose_b = true},
      {.m = 16, .k = 2048, .n = 2048, .constant = false, .transpose_b = true},
      {.m = 16, .k = 65536, .n = 16, .constant = false},
      {.m = 64, .k = 16384, .n = 64, .constant = false, .transpose_a = true},
      {.m = 4096, .k = 4096, .n = 1, .constant = false},
      {.m = 4, .k = 4, .n = 4, .constant = false, .batch = 4096},
      {.m = 16, .k = 16, .n = 16, .constant = false, .batch = 1024},
      {.m = 128, .k = 64, .n = 128, .constant = false, .transpose_b = true, .batch = 12},
      {.m = 128, .k = 128, .n = 64, .constant = false, .batch = 12},
  };
}

}  // namespace tilery::bench
