import tensorflow as tf
import tf_int64  # Without this line, the process aborts.

images = tf.random.normal([540, 2, 2, 64], dtype=tf.float16)
large = tf.image.resize(images, [250, 250], "nearest")  # 2,160,000,000 elements
print(large.shape, bool(tf.reduce_all(large[-1, -1, -1] == images[-1, -1, -1])))
