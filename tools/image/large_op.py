"""A program that knows nothing of tf-int64, and that aborts on stock TensorFlow."""

import tensorflow as tf

images = tf.random.normal([540, 2, 2, 64], dtype=tf.float16)
large = tf.image.resize(images, [250, 250], "nearest")  # 2,160,000,000 elements
for sample in 0, 270, 539:
    tf.debugging.assert_equal(large[sample, ::249, ::249], images[sample])
print(f"Right on {large.shape.num_elements():,} elements, on {large.device}.")
