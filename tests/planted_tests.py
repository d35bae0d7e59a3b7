"""Tests in TensorFlow's style, with a known end. Each class is named for its tests' verdict."""

import os
import sys
import time

import numpy as np
import tensorflow as tf

HAS_PACKAGE = "tf_int64._runtime" in sys.modules
FOR_EVER = 1000


def guarded_op():
    tf.raw_ops.DenseToCSRSparseMatrix(dense_input=np.ones([9, 11], np.float32), indices=[[0, 0]])


class BY_PLAN(tf.test.TestCase):
    def test_at_the_first_threshold(self):
        self.assertAllEqual(tf.transpose(np.eye(9)), np.eye(9))

    def test_at_a_lower_one(self):
        self.assertAllEqual(tf.transpose(np.eye(3)), np.eye(3))


class NO_PLAN(tf.test.TestCase):
    def test_passes(self):
        pass


class REFUSED(tf.test.TestCase):
    def test_an_op_without_a_plan(self):
        guarded_op()


class FAULT(tf.test.TestCase):
    def test_fails(self):
        self.assertFalse(HAS_PACKAGE)

    def test_fails_after_a_refusal(self):
        guarded_op()
        self.assertFalse(HAS_PACKAGE)

    def test_crashes(self):
        if HAS_PACKAGE:
            os.abort()

    def test_hangs(self):
        if HAS_PACKAGE:
            time.sleep(FOR_EVER)


class STOCK_FAILS(tf.test.TestCase):
    def test_fails(self):
        self.fail()


class SKIPPED(tf.test.TestCase):
    def test_skips(self):
        self.skipTest("not here")


class UNFINISHED(tf.test.TestCase):
    def test_fills_the_memory(self):
        self.held = b"x" * 2**30
        time.sleep(FOR_EVER)

    def test_spins(self):
        while True:
            pass
