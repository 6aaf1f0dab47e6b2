// A CUDA kernel in a periodic task. usage: blur [TASK FILE] [TIME]
// With the CUDA runtime, the request would be gpu.run([&](cudaStream_t stream) { blur<<<grid, block, 0,
// stream>>>(...); }).

#include <cuda.h>

#include <iostream>

#include <takt/gpu.hpp>
#include <takt/takt.hpp>

namespace {

void check(CUresult result) {
  if (result != CUDA_SUCCESS) throw std::runtime_error{"CUDA failed with " + std::to_string(result)};
}

}  // namespace

int main(int count, char** words) try {
  takt::Executor executor{takt::load(count > 1 ? words[1] : "examples/blur/blur.yaml")};
  // This program is linked against the driver, which is then loaded too soon for takt's layer. It needs none.
  takt::Gpu gpu{executor, {.intercept = false}};

  long long width = 1920;
  long long height = 1088;
  CUfunction blur = nullptr;
  CUdeviceptr in = 0;
  CUdeviceptr out = 0;
  const auto launch = [&](CUstream stream) {
    std::array<void*, 4> arguments{&width, &height, &in, &out};
    check(cuLaunchKernel(blur, static_cast<unsigned>(width / 16), static_cast<unsigned>(height / 16), 1, 16,
                         16, 1, 0, stream, arguments.data(), nullptr));
  };

  // Loading and the first launch take long, and here they are outside any budget.
  executor.on_start("blur", [&] {
    CUmodule module = nullptr;
    check(cuModuleLoad(&module, BLUR_PTX));
    check(cuModuleGetFunction(&blur, module, "blur"));
    for (CUdeviceptr* image : {&in, &out})
      check(cuMemAlloc(image, static_cast<std::size_t>(width * height) * sizeof(float)));
    gpu.run(launch);
  });
  executor.on("blur", [&] {
    gpu.run(launch);
    std::swap(in, out);
  });
  std::cout << executor.run_for(takt::parse_duration(count > 2 ? words[2] : "3s"));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
