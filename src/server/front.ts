import type { Bot } from '../bot/bot.ts';

/** The server reaches no cluster and no repository. It asks a forge only who someone is, and what they can read. */
export type Front = Pick<Bot, 'config' | 'env' | 'forges' | 'store' | 'clock' | 'log' | 'stop'>;
