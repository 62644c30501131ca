// Maps times to places in the timeline. Long gaps in which no agent ran are made short.

import { joinPeriods } from "./spans.js";

const MIN_ZOOM_MILLIS = 20;

export class Scale {
  /** Each period with its position, which is a time with the long gaps taken out. */
  #periods = [{ from: 0, until: 1, position: 0 }];
  #length = 1;
  /** The times at both edges. Without them, everything is shown. @type {[number, number] | undefined} */
  #zoom;
  #left = 0;
  #width = 1;
  /** @type {{ from: number, until: number }[]} */
  gaps = [];

  /**
   * @param {Row[]} rows
   * @param {number} now
   */
  fit(rows, now) {
    const runs = rows.flatMap((row) => row.runs).filter((run) => run.queued > 0);
    const periods = joinPeriods(
      runs.map((run) => ({ from: run.queued, until: Math.max(run.queued, run.ended ?? now) })),
    );
    const busy = periods.reduce((sum, { from, until }) => sum + until - from, 1);
    const shortGap = busy * Math.min(0.03, 0.3 / periods.length);
    [this.#length, this.gaps] = [0, []];
    this.#periods = periods.map(({ from, until }, index) => {
      const gap = from - (periods[index - 1]?.until ?? from);
      const isLong = gap > Math.max(5_000, 3 * shortGap);
      if (isLong) this.gaps.push({ from: from - gap, until: from });
      const position = this.#length + (isLong ? shortGap : gap);
      this.#length = position + until - from;
      return { from, until, position };
    });
    this.show(this.#zoom);
  }

  /** @param {[number, number]} [times] */
  show(times) {
    this.#zoom = times;
    this.#left = times ? this.#position(times[0]) : 0;
    this.#width = Math.max(1, (times ? this.#position(times[1]) : this.#length) - this.#left);
  }

  get isZoomed() {
    return this.#zoom !== undefined;
  }

  /** @param {number} time */
  #position(time) {
    const index = this.#periods.findLastIndex(({ from }) => from <= time);
    const [period, next] = [this.#periods[index], this.#periods[index + 1]];
    if (!period) return 0;
    if (time <= period.until || !next) return period.position + time - period.from;
    const end = period.position + period.until - period.from;
    return end + ((next.position - end) * (time - period.until)) / (next.from - period.until);
  }

  /**
   * The place of a time, from 0 at the left edge to 1 at the right.
   * @param {number} time
   */
  place(time) {
    return (this.#position(time) - this.#left) / this.#width;
  }

  /** @param {number} place */
  timeAt(place) {
    const position = this.#left + place * this.#width;
    const period = this.#periods.findLast((period) => period.position <= position) ?? this.#periods[0];
    return period ? period.from + position - period.position : 0;
  }

  /**
   * @param {number} factor Below 1, less time is shown.
   * @param {number} around The place that stays where it is.
   * @param {number} shift How far to move, as a share of the width.
   */
  zoom(factor, around = 0.5, shift = 0) {
    const width = Math.max(MIN_ZOOM_MILLIS, this.#width * factor);
    if (width >= this.#length) return this.show(undefined);
    const wanted = this.#left + around * (this.#width - width) + shift * width;
    [this.#left, this.#width] = [Math.max(0, Math.min(this.#length - width, wanted)), width];
    this.#zoom = [this.timeAt(0), this.timeAt(1)];
  }
}
