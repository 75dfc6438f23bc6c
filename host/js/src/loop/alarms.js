// A binary heap of deadlines, each of which can be moved or removed in logarithmic time.

export class Alarm {
  /** In milliseconds; infinite while it is not set. */
  deadline = Infinity;
  index = -1;

  /** @param {() => void} fire */
  constructor(fire) {
    this.fire = fire;
  }
}

export class Alarms {
  /** @type {Alarm[]} */
  #heap = [];

  /** @returns {Alarm | undefined} */
  get first() {
    return this.#heap[0];
  }

  /**
   * @param {Alarm} alarm
   * @param {number} deadline infinite to remove it
   */
  set(alarm, deadline) {
    const { index } = alarm;
    alarm.deadline = deadline;
    if (deadline !== Infinity) {
      this.#settle(alarm, index < 0 ? this.#heap.length : index);
    } else if (index >= 0) {
      const last = /** @type {Alarm} */ (this.#heap.pop());
      if (last !== alarm) this.#settle(last, index);
      alarm.index = -1;
    }
  }

  /**
   * Moves `alarm` from the place `index` up or down to where it belongs.
   * @param {Alarm} alarm
   * @param {number} index
   */
  #settle(alarm, index) {
    const heap = this.#heap;
    /** @param {Alarm} other takes the place, and leaves its own */
    const swap = (other) => {
      heap[index] = other;
      [index, other.index] = [other.index, index];
    };
    while (index > 0 && alarm.deadline < heap[(index - 1) >> 1].deadline)
      swap(heap[(index - 1) >> 1]);
    while (2 * index + 1 < heap.length) {
      const [left, right = left] = heap.slice(2 * index + 1, 2 * index + 3);
      const child = right.deadline < left.deadline ? right : left;
      if (child.deadline >= alarm.deadline) break;
      swap(child);
    }
    heap[index] = alarm;
    alarm.index = index;
  }
}
