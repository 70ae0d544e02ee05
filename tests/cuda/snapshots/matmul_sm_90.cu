extern "C" __global__ void __launch_bounds__(128, 1) tile_matmul(
    const __grid_constant__ TensorMap tensor_map0_,
    const __grid_constant__ TensorMap tensor_map1_,
    const f16* __restrict__ a_data, i32 a_size0, i32 a_size1, i32 a_stride0, i32 a_stride1,
    const f16* __restrict__ b_data, i32 b_size0, i32 b_size1, i32 b_stride0, i32 b_stride1,
    float* out_data, i32 out_size0, i32 out_size1, i32 out_stride0, i32 out_stride1)
{
  const int tid = threadIdx.x;
  __builtin_assume(tid < 128);
  Array<f16, 2, i32> a = {(f16*)a_data, {a_size0, a_size1}, {a_stride0, 1}};
  Array<f16, 2, i32> b = {(f16*)b_data, {b_size0, b_size1}, {b_stride0, 1}};
  Array<float, 2, i32> out = {(float*)out_data, {out_size0, out_size1}, {out_stride0, 1}};
  // total = ct.zeros((64, 32), ct.float32)
  // for k in range(ct.num_tiles(a, 1, (64, 64))):
  i32 v = a.size[1];
  i32 v_1 = ceil_div<i32>(v, 64);
  // total = ct.mma(ct.load(a, (ct.bid(0), k), (64, 64)), ct.load(b, (k, ct.bid(1)), (64, 32)), total)
  i32 v_2 = blockIdx.x;
  i32 v_3 = blockIdx.y;
  // for k in range(ct.num_tiles(a, 1, (64, 64))):
  float total[16];
  UNROLL for (int r = 0; r < 16; ++r) total[r] = 0.0f;
  u32 trip = 0;
  if (tid == 0) {
    UNROLL for (int r = 0; r < 4; ++r) init_barrier(49152 + r % 4 * 16, 1);
    UNROLL for (int r = 0; r < 4; ++r) init_barrier(49152 + r % 4 * 16 + 8, 4);
  }
  fence_async();
  __syncthreads();
  NO_UNROLL for (int stage = 0; stage < 3; ++stage) {
    i64 later = 0 + (i64)stage * 1;
    if (later < v_1) {
      if (tid == 0) {
        wait_for_phase(49152 + stage % 4 * 16 + 8, (stage / 4 + 1) & 1);
        expect_bytes(49152 + stage % 4 * 16, 12288);
        ptx_copy_tensor_2d((0 + stage % 4 * 12288) + 0 * 8192, &tensor_map0_, 49152 + stage % 4 * 16, (u32)(i32)later * 64 + 0 * 64, (u32)v_2 * 64);
        ptx_copy_tensor_2d((8192 + stage % 4 * 12288) + 0 * 4096, &tensor_map1_, 49152 + stage % 4 * 16, (u32)v_3 * 32 + 0 * 32, (u32)(i32)later * 64);
      }
      __syncwarp();
    }
  }
  NO_UNROLL for (i32 k = 0; k < v_1; k += least<u32>(1, (u32)v_1 - k), ++trip) {
    wait_for_phase(49152 + trip % 4 * 16, trip / 4 & 1);
    // total = ct.mma(ct.load(a, (ct.bid(0), k), (64, 64)), ct.load(b, (k, ct.bid(1)), (64, 32)), total)
    float total_1[16];
    UNROLL for (int r = 0; r < 16; ++r) total_1[r] = total[((r & 1) ^ ((r & 2) << 2) ^ ((r & 12) >> 1))];
    u32 matrix = ((shared_address((0 + trip % 4 * 12288)) >> 4) + 65536);
    u32 matrix_1 = ((shared_address((8192 + trip % 4 * 12288)) >> 4) + 16777216);
    UNROLL for (int r = 0; r < 16; ++r) pin(total_1[r]);
    start_group_products();
    UNROLL for (int rk = 0; rk < 4; ++rk) {
      ptx_wgmma_m64n32k16_f32_f16_f16_ss01(total_1 + 0 * 16, 0x40000040ull << 32 | (matrix + (rk << 1)), 0x80000020ull << 32 | (matrix_1 + (rk << 6)), true);
    }
    commit_group_products();
    wait_for_group_products<1>();
    __syncwarp();
    if (tid % 32 == 0 && trip > 0) arrive(49152 + (trip - 1) % 4 * 16 + 8);
    i64 later_1 = k + (i64)3 * 1;
    if (later_1 < v_1) {
      if (tid == 0) {
        wait_for_phase(49152 + (trip + 3) % 4 * 16 + 8, ((trip + 3) / 4 + 1) & 1);
        expect_bytes(49152 + (trip + 3) % 4 * 16, 12288);
        ptx_copy_tensor_2d((0 + (trip + 3) % 4 * 12288) + 0 * 8192, &tensor_map0_, 49152 + (trip + 3) % 4 * 16, (u32)(i32)later_1 * 64 + 0 * 64, (u32)v_2 * 64);
        ptx_copy_tensor_2d((8192 + (trip + 3) % 4 * 12288) + 0 * 4096, &tensor_map1_, 49152 + (trip + 3) % 4 * 16, (u32)v_3 * 32 + 0 * 32, (u32)(i32)later_1 * 64);
      }
      __syncwarp();
    }
    // for k in range(ct.num_tiles(a, 1, (64, 64))):
    UNROLL for (int r = 0; r < 16; ++r) total[r] = total_1[((r & 1) ^ ((r & 6) << 1) ^ ((r & 8) >> 2))];
  }
  wait_for_group_products<0>();
  UNROLL for (int r = 0; r < 16; ++r) pin(total[r]);
  __syncthreads();
  UNROLL for (int r = 0; r < 4; ++r) if (tid == 0) drop_barrier(49152 + r % 4 * 16), drop_barrier(49152 + r % 4 * 16 + 8);
  // ct.store(out, (ct.bid(0), ct.bid(1)), total)
  i32 start = ((u32)v_2 * 64 + (((tid & 28) >> 2) ^ ((tid & 96) >> 1)));
  i32 start_1 = ((u32)v_3 * 32 + ((tid & 3) << 1));
  float* first = (out.data + (i64)start * out.stride[0] + (i64)start_1 * out.stride[1]);
  UNROLL for (int r = 0; r < 8; ++r) {
    Vector<uint2, float> vector;
    UNROLL for (int rr = 0; rr < 2; ++rr) vector.at[rr] = total[((r << 1) | rr)];
    if (((u32)start + ((r << 1) & 8)) < (u32)out.size[0] && ((u32)start_1 + (((r << 1) & 1) ^ (((r << 1) & 6) << 2))) < (u32)out.size[1]) *(uint2*)(first + (i64)((r << 1) & 8) * out.stride[0] + (i64)(((r << 1) & 1) ^ (((r << 1) & 6) << 2)) * out.stride[1]) = vector.bits;
  }
  // def matmul(a, b, out):
}
