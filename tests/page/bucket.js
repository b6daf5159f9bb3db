// A broker on a bucket, whose server the scene ends.
"use strict";

const { broker, play } = require("./browser.js");

play({
  async the_bucket_is_shown_up_and_down({ open, sees, lists }) {
    await broker.table("t");
    await broker.put("t", "k", "v");
    await open("/bucket");
    await lists("#bucket-state", ["up"]);
    await sees("main", "s3://lastword/page", "bucket.acks=wait", /in epoch \d/, /[1-9]\d* PUT/);
    await broker.dropProp();
    await lists("#bucket-state", ["down"]);
    await sees("main", "The bucket has been down for");
    await lists("#health", ["degraded"]);
  },
});
