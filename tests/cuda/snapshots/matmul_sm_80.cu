extern "C" __global__ void __launch_bounds__(128, 1) tile_matmul(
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
  NO_UNROLL for (int stage = 0; stage < 3; ++stage) {
    i64 later = 0 + (i64)stage * 1;
    if (later < v_1) {
      i32 start = ((u32)v_2 * 64 + (tid >> 3));
      i32 start_1 = ((u32)(i32)later * 64 + ((tid & 7) << 3));
      f16* first = (a.data + (i64)start * a.stride[0] + (i64)start_1 * a.stride[1]);
      if (start >= 0 && start_1 >= 0 && ((u32)start + 48) < (u32)a.size[0] && ((u32)start_1 + 7) < (u32)a.size[1]) {
        UNROLL for (int r = 0; r < 4; ++r) {
          copy_async<16>(((0 + stage % 4 * 12288) + ((tid << 4) ^ ((tid & 56) << 1)) + ((((r << 3) & 7) << 1) ^ (((r << 3) & 24) << 8))), (first + (i64)(((r << 3) & 24) << 1) * a.stride[0] + (i64)((r << 3) & 7) * a.stride[1]), 16);
        }
      }
      else {
        UNROLL for (int r = 0; r < 4; ++r) {
          copy_async<16>(((0 + stage % 4 * 12288) + ((tid << 4) ^ ((tid & 56) << 1)) + ((((r << 3) & 7) << 1) ^ (((r << 3) & 24) << 8))), (first + (i64)(((r << 3) & 24) << 1) * a.stride[0] + (i64)((r << 3) & 7) * a.stride[1]), ((u32)start + (((r << 3) & 24) << 1)) < (u32)a.size[0] && ((u32)start_1 + ((r << 3) & 7)) < (u32)a.size[1] ? 16 : 0);
        }
      }
      i32 start_2 = ((u32)(i32)later * 64 + (tid >> 2));
      i32 start_3 = ((u32)v_3 * 32 + ((tid & 3) << 3));
      f16* first_1 = (b.data + (i64)start_2 * b.stride[0] + (i64)start_3 * b.stride[1]);
      UNROLL for (int r = 0; r < 2; ++r) {
        copy_async<16>(((8192 + stage % 4 * 12288) + ((tid << 4) ^ ((tid & 24) << 1)) + ((((r << 3) & 7) << 1) ^ (((r << 3) & 8) << 8))), (first_1 + (i64)(((r << 3) & 8) << 2) * b.stride[0] + (i64)((r << 3) & 7) * b.stride[1]), ((u32)start_2 + (((r << 3) & 8) << 2)) < (u32)b.size[0] && ((u32)start_3 + ((r << 3) & 7)) < (u32)b.size[1] ? 16 : 0);
      }
    }
    commit_copies();
  }
  NO_UNROLL for (i32 k = 0; k < v_1; k += least<u32>(1, (u32)v_1 - k), ++trip) {
    wait_for_copies<2>();
    __syncthreads();
    i64 later_1 = k + (i64)3 * 1;
    if (later_1 < v_1) {
      i32 start_4 = ((u32)v_2 * 64 + (tid >> 3));
      i32 start_5 = ((u32)(i32)later_1 * 64 + ((tid & 7) << 3));
      f16* first_2 = (a.data + (i64)start_4 * a.stride[0] + (i64)start_5 * a.stride[1]);
      if (start_4 >= 0 && start_5 >= 0 && ((u32)start_4 + 48) < (u32)a.size[0] && ((u32)start_5 + 7) < (u32)a.size[1]) {
        UNROLL for (int r = 0; r < 4; ++r) {
          copy_async<16>(((0 + (trip + 3) % 4 * 12288) + ((tid << 4) ^ ((tid & 56) << 1)) + ((((r << 3) & 7) << 1) ^ (((r << 3) & 24) << 8))), (first_2 + (i64)(((r << 3) & 24) << 1) * a.stride[0] + (i64)((r << 3) & 7) * a.stride[1]), 16);
        }
      }
      else {
        UNROLL for (int r = 0; r < 4; ++r) {
          copy_async<16>(((0 + (trip + 3) % 4 * 12288) + ((tid << 4) ^ ((tid & 56) << 1)) + ((((r << 3) & 7) << 1) ^ (((r << 3) & 24) << 8))), (first_2 + (i64)(((r << 3) & 24) << 1) * a.stride[0] + (i64)((r << 3) & 7) * a.stride[1]), ((u32)start_4 + (((r << 3) & 24) << 1)) < (u32)a.size[0] && ((u32)start_5 + ((r << 3) & 7)) < (u32)a.size[1] ? 16 : 0);
        }
      }
      i32 start_6 = ((u32)(i32)later_1 * 64 + (tid >> 2));
      i32 start_7 = ((u32)v_3 * 32 + ((tid & 3) << 3));
      f16* first_3 = (b.data + (i64)start_6 * b.stride[0] + (i64)start_7 * b.stride[1]);
      UNROLL for (int r = 0; r < 2; ++r) {
        copy_async<16>(((8192 + (trip + 3) % 4 * 12288) + ((tid << 4) ^ ((tid & 24) << 1)) + ((((r << 3) & 7) << 1) ^ (((r << 3) & 8) << 8))), (first_3 + (i64)(((r << 3) & 8) << 2) * b.stride[0] + (i64)((r << 3) & 7) * b.stride[1]), ((u32)start_6 + (((r << 3) & 8) << 2)) < (u32)b.size[0] && ((u32)start_7 + ((r << 3) & 7)) < (u32)b.size[1] ? 16 : 0);
      }
    }
    commit_copies();
    // total = ct.mma(ct.load(a, (ct.bid(0), k), (64, 64)), ct.load(b, (k, ct.bid(1)), (64, 32)), total)
    float total_1[16];
    UNROLL for (int r = 0; r < 16; ++r) total_1[r] = total[((r & 1) ^ ((r & 2) << 2) ^ ((r & 12) >> 1))];
    UNROLL for (int rk = 0; rk < 4; ++rk) {
      u32 fragment[4];
      ptx_ldmatrix_x4(fragment + 0 * 4, ((0 + trip % 4 * 12288) + ((((tid & 7) << 4) ^ ((tid & 47) << 7) ^ (tid & 16) ^ ((tid & 64) << 5)) ^ (rk << 5))));
      u32 fragment_1[8];
      UNROLL for (int r = 0; r < 2; ++r) {
        ptx_ldmatrix_x4_trans(fragment_1 + r * 4, ((8192 + trip % 4 * 12288) + ((((tid & 15) << 6) ^ ((tid & 6) << 3) ^ (tid & 16)) ^ (rk << 10) ^ (r << 5))));
      }
      UNROLL for (int r = 0; r < 4; ++r) {
        ptx_mma_m16n8k16_f32_f16_f16_f32(total_1 + r * 4, fragment + 0, fragment_1 + (r << 1));
      }
    }
    // for k in range(ct.num_tiles(a, 1, (64, 64))):
    UNROLL for (int r = 0; r < 16; ++r) total[r] = total_1[((r & 1) ^ ((r & 6) << 1) ^ ((r & 8) >> 2))];
  }
  wait_for_copies<0>();
  // ct.store(out, (ct.bid(0), ct.bid(1)), total)
  i32 start_8 = ((u32)v_2 * 64 + (((tid & 92) >> 2) ^ (tid & 32)));
  i32 start_9 = ((u32)v_3 * 32 + ((tid & 3) << 1));
  float* first_4 = (out.data + (i64)start_8 * out.stride[0] + (i64)start_9 * out.stride[1]);
  UNROLL for (int r = 0; r < 8; ++r) {
    Vector<uint2, float> vector;
    UNROLL for (int rr = 0; rr < 2; ++rr) vector.at[rr] = total[((r << 1) | rr)];
    if (((u32)start_8 + ((r << 1) & 8)) < (u32)out.size[0] && ((u32)start_9 + (((r << 1) & 1) ^ (((r << 1) & 6) << 2))) < (u32)out.size[1]) *(uint2*)(first_4 + (i64)((r << 1) & 8) * out.stride[0] + (i64)(((r << 1) & 1) ^ (((r << 1) & 6) << 2)) * out.stride[1]) = vector.bits;
  }
  // def matmul(a, b, out):
}
