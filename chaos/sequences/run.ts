import type { ForgeKind } from '../../test/lab/forge/driver.ts';
import { type Random, randomFor } from '../random.ts';
import { startStage } from '../stage.ts';
import { AUDIT_RULES, clusterEvents } from './audit.ts';
import { watchIdle } from './idle.ts';
import { type Asked, SEQUENCE_JUDGES } from './judges.ts';
import { MOVES } from './moves.ts';
import { startPlayer } from './player.ts';

export interface SequenceOptions {
  /** The names of the moves of each sequence. Each is played in a repository of its own. */
  readonly sequences: readonly (readonly string[])[];
  readonly seed: number;
  readonly forge: ForgeKind;
  readonly say?: (line: string) => void;
}

/** A hold or a pin that stays would leave the rest of a sequence with nothing to do. */
const DECK = [...Object.keys(MOVES), '/release', '/release', '/sync', 'propose other claims'];

/** Goes through a shuffled deck of all moves, and two times in three follows a move with a likely next one. */
function* movesOf(random: Random): Generator<string> {
  for (;;) {
    for (let name of random.shuffled(DECK)) {
      yield name;
      while (MOVES[name].next && random.between(1, 3) > 1) {
        name = random.pick(MOVES[name].next);
        yield name;
      }
    }
  }
}

export function randomSequences(seed: number, count: number, length: number): string[][] {
  const moves = movesOf(randomFor(seed, 'moves'));
  return Array.from({ length: count }, () => Array.from({ length }, () => moves.next().value));
}

export async function runSequences({ sequences, seed, forge, say = () => {} }: SequenceOptions) {
  const stage = await startStage(forge, { workers: 1, leaseMs: 30_000, catchUpEvery: '1h' }, AUDIT_RULES);
  const { idle, stop } = watchIdle(stage);
  const asked: Asked = {
    confirmations: [],
    holds: [],
    rollbacks: [],
    runs: [],
    unanswered: [],
    leftPreviews: [],
  };
  try {
    for (const [index, moves] of sequences.entries()) {
      const id = `shop${index}`;
      const player = await startPlayer({ stage, asked, idle, say }, id, randomFor(seed, id));
      for (const name of moves) {
        say(`${id} ${player.environment}: ${name}`);
        await MOVES[name].play(player);
        await idle();
      }
      await player.finish();
    }
    const evidence = { events: clusterEvents(stage.plane.auditLog()), asked };
    const findings = Object.entries(SEQUENCE_JUDGES).map(([name, find]) => [name, find(evidence)] as const);
    return { evidence, findings: Object.fromEntries(findings), logs: stage.bot.logs() };
  } catch (error) {
    say(`The end of wavegate's log:\n${stage.bot.logs().slice(-20_000)}`);
    throw error;
  } finally {
    await stop();
    await stage.stop();
  }
}
