extern "C" __global__ void __launch_bounds__(128, 1) tile_softmax(
    const float* __restrict__ x_data, i32 x_size0, i32 x_size1, i32 x_stride0, i32 x_stride1,
    float* out_data, i32 out_size0, i32 out_size1, i32 out_stride0, i32 out_stride1,
    FaultRecord* fault_record)
{
  const int tid = threadIdx.x;
  __builtin_assume(tid < 128);
  Array<float, 2, i32> x = {(float*)x_data, {x_size0, x_size1}, {x_stride0, 1}};
  Array<float, 2, i32> out = {(float*)out_data, {out_size0, out_size1}, {out_stride0, 1}};
  // for row in range(ct.bid(0), x.shape[0], ct.num_blocks(0)):
  i32 v = blockIdx.x;
  i32 v_1 = x.size[0];
  i32 v_2 = gridDim.x;
  // scores = ct.load(x, (row, 0), (1, 1024), padding_mode=ct.PaddingMode.NEG_INF)
  // ct.assert_(values < 1e30, "a value is huge")
  // for row in range(ct.bid(0), x.shape[0], ct.num_blocks(0)):
  NO_UNROLL for (i32 row = v; row < v_1; row += least<u32>(v_2, (u32)v_1 - row)) {
    // scores = ct.load(x, (row, 0), (1, 1024), padding_mode=ct.PaddingMode.NEG_INF)
    float scores[8];
    i32 start = (u32)row * 1;
    i32 start_1 = ((u32)0 * 1024 + (tid << 2));
    float* first = (x.data + (i64)start * x.stride[0] + (i64)start_1 * x.stride[1]);
    UNROLL for (int r = 0; r < 2; ++r) {
      Vector<uint4, float> vector;
      UNROLL for (int rr = 0; rr < 4; ++rr) vector.at[rr] = bit_cast<float, u32>(0xff800000);
      uint4 loaded = vector.bits;
      if ((u32)start < (u32)x.size[0] && ((u32)start_1 + (((r << 2) & 3) ^ (((r << 2) & 4) << 7))) < (u32)x.size[1]) loaded = *(const uint4*)(first + (i64)(((r << 2) & 3) ^ (((r << 2) & 4) << 7)) * x.stride[1]);
      Vector<uint4, float> vector_1 = {loaded};
      UNROLL for (int rr = 0; rr < 4; ++rr) scores[((r << 2) | rr)] = vector_1.at[rr];
    }
    // ct.assert_(values < 1e30, "a value is huge")
    bool v_3[8];
    UNROLL for (int r = 0; r < 8; ++r) v_3[r] = (scores[r] < 1e+30f);
    bool holds = true;
    UNROLL for (int r = 0; r < 8; ++r) holds &= v_3[r];
    if (__builtin_expect(__syncthreads_or(!holds), 0)) {
      if (!holds) {
        u32 position = ~0u;
        u64 values[1];
        UNROLL for (int r = 0; r < 8; ++r) {
          if (position == ~0u && !v_3[r]) {
            position = ((tid << 2) | ((r & 3) ^ ((r & 4) << 7)));
            values[0] = bit_cast<u32, float>(scores[r]);
          }
        }
        report_fault(fault_record, 0, position, values, 1);
      }
      return;
    }
    // weights = ct.exp(values - ct.max(values))
    float v_4;
    v_4 = scores[0];
    UNROLL for (int rr = 0; rr < 7; ++rr) {
      v_4 = fmaxf(v_4, scores[(rr + 1)]);
    }
    float v_5;
    v_5 = fmaxf(v_4, shuffle<float>(v_4, 1));
    float v_6;
    v_6 = fmaxf(v_5, shuffle<float>(v_5, 2));
    float v_7;
    v_7 = fmaxf(v_6, shuffle<float>(v_6, 4));
    float v_8;
    v_8 = fmaxf(v_7, shuffle<float>(v_7, 8));
    float v_9;
    v_9 = fmaxf(v_8, shuffle<float>(v_8, 16));
    float partial[4];
    __syncthreads();
    if ((tid & 31) == 0) {
      *(float*)(shared + ((tid & 96) >> 3)) = v_9;
    }
    __syncthreads();
    UNROLL for (int r = 0; r < 4; ++r) {
      partial[r] = *(float*)(shared + (r << 2));
    }
    float v_10;
    v_10 = partial[0];
    UNROLL for (int rr = 0; rr < 3; ++rr) {
      v_10 = fmaxf(v_10, partial[(rr + 1)]);
    }
    float v_11[8];
    UNROLL for (int r = 0; r < 8; ++r) v_11[r] = (scores[r] - v_10);
    float weights[8];
    UNROLL for (int r = 0; r < 8; ++r) weights[r] = expf(v_11[r]);
    // return weights / ct.sum(weights)
    float v_12;
    v_12 = weights[0];
    UNROLL for (int rr = 0; rr < 7; ++rr) {
      v_12 = (v_12 + weights[(rr + 1)]);
    }
    float v_13;
    v_13 = (v_12 + shuffle<float>(v_12, 1));
    float v_14;
    v_14 = (v_13 + shuffle<float>(v_13, 2));
    float v_15;
    v_15 = (v_14 + shuffle<float>(v_14, 4));
    float v_16;
    v_16 = (v_15 + shuffle<float>(v_15, 8));
    float v_17;
    v_17 = (v_16 + shuffle<float>(v_16, 16));
    float partial_1[4];
    if ((tid & 31) == 0) {
      *(float*)(shared + (16 + ((tid & 96) >> 3))) = v_17;
    }
    __syncthreads();
    UNROLL for (int r = 0; r < 4; ++r) {
      partial_1[r] = *(float*)(shared + (16 + (r << 2)));
    }
    float v_18;
    v_18 = partial_1[0];
    UNROLL for (int rr = 0; rr < 3; ++rr) {
      v_18 = (v_18 + partial_1[(rr + 1)]);
    }
    float v_19[8];
    UNROLL for (int r = 0; r < 8; ++r) v_19[r] = (weights[r] / v_18);
    // ct.store(out, (row, 0), normalised(scores))
    __syncthreads();
    i32 start_2 = (u32)row * 1;
    i32 start_3 = ((u32)0 * 1024 + (tid << 2));
    float* first_1 = (out.data + (i64)start_2 * out.stride[0] + (i64)start_3 * out.stride[1]);
    UNROLL for (int r = 0; r < 2; ++r) {
      Vector<uint4, float> vector_2;
      UNROLL for (int rr = 0; rr < 4; ++rr) vector_2.at[rr] = v_19[((r << 2) | rr)];
      if ((u32)start_2 < (u32)out.size[0] && ((u32)start_3 + (((r << 2) & 3) ^ (((r << 2) & 4) << 7))) < (u32)out.size[1]) *(uint4*)(first_1 + (i64)(((r << 2) & 3) ^ (((r << 2) & 4) << 7)) * out.stride[1]) = vector_2.bits;
    }
    // for row in range(ct.bid(0), x.shape[0], ct.num_blocks(0)):
  }
  // def softmax(x, out):
}
