import assert from "node:assert";
import test from "node:test";
import { refundCents } from "../src/refund.mjs";

test("refunds whole dollars", () => assert.equal(refundCents(5), 500));
test("refunds every cent", () => assert.equal(refundCents(19.99), 1999));
test("refunds no extra cent", () => assert.equal(refundCents(1.1), 110));
