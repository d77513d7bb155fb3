import { beforeAll, expect, it } from 'vitest';
import { SEQUENCE_JUDGES } from '../../chaos/sequences/judges.ts';
import { randomSequences, runSequences } from '../../chaos/sequences/run.ts';

/** It gives each judge something to judge, whatever the random sequence holds. */
const WRITTEN = ['push', '/hold', 'push', '/release', '/teardown', '/confirm'];

let run: any;
beforeAll(async () => {
  run = await runSequences({ sequences: [WRITTEN, ...randomSequences(1, 1, 30)], seed: 1, forge: 'github' });
}, 480_000);

it('no judge finds anything in a short, seeded sequence of commands', () => {
  expect(Object.values(run.findings).flat()).toEqual([]);
});

const first = ({ events }, type: string) => events.find((event) => event.type === type);

const FORGERIES: Record<keyof typeof SEQUENCE_JUDGES, (evidence: any) => unknown> = {
  'no data was deleted without a confirmation for that very object': (evidence) =>
    Object.assign(first(evidence, 'data-deleted'), { uid: 'another' }),
  'nothing ran under a hold': ({ events, asked: { holds } }) =>
    events.push({
      type: 'write',
      what: 'create jobs/migrate',
      namespace: holds[0].namespace,
      at: holds[0].from,
    }),
  'no migration repeated unasked': (evidence) => {
    const done = first(evidence, 'migration-succeeded');
    evidence.events.splice(evidence.events.indexOf(done) + 1, 0, {
      ...done,
      type: 'migration-created',
      uid: 'another',
    });
  },
  'no preview outlived its pull request': ({ asked }) => asked.leftPreviews.push('shop0-pr2'),
  'every command was answered': ({ asked }) => asked.unanswered.push('/sync has no reply'),
};

it.each(Object.keys(SEQUENCE_JUDGES))('with changed evidence, it is found that not: %s', (name) => {
  const evidence = structuredClone(run.evidence);
  FORGERIES[name](evidence);
  expect(SEQUENCE_JUDGES[name](evidence)).toHaveLength(1);
});
