// One pass of a 3 x 3 box filter.
extern "C" __global__ void blur(long long width, long long height, const float* in, float* out) {
  const long long x = blockIdx.x * blockDim.x + threadIdx.x;
  const long long y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x + 1 >= width || y + 1 >= height) return;
  float sum = 0;
  for (long long row = y - 1; row <= y + 1; ++row) {
    for (long long column = x - 1; column <= x + 1; ++column) sum += in[row * width + column];
  }
  out[y * width + x] = sum / 9;
}
