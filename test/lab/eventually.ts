import { setTimeout as delay } from 'node:timers/promises';

/**
 * Calls `probe` until it neither throws nor returns false, null or undefined, and returns that value.
 * A probe that ends in an assertion must therefore `return true`.
 */
export async function eventually<T>(
  probe: () => T | Promise<T>,
  what = 'a condition',
  timeoutMs = 90_000,
): Promise<Exclude<T, false | null | undefined>> {
  const deadline = Date.now() + timeoutMs;
  for (let pause = 10; ; pause = Math.min(pause * 1.5, 100)) {
    let cause: unknown;
    try {
      const value = await probe();
      if (value !== false && value !== null && value !== undefined) return value as any;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) {
      throw new Error(`Gave up waiting for ${what}${cause ? `: ${cause}` : ''}`, { cause });
    }
    await delay(pause);
  }
}

/** Waits until an assertion about the state holds. Unlike `expect.poll`, it works in concurrent tests. */
export const comesTrue = (assertion: () => unknown): Promise<true> =>
  eventually(async () => {
    await assertion();
    return true as const;
  }, 'an assertion to hold');
