import { connect } from '../../src/cluster/connect.ts';
import { groupBy } from '../../src/common/collections.ts';
import { createClient } from '../../test/lab/api.ts';
import { buildCli } from '../../test/lab/cli.ts';
import { type ControlPlane, startControlPlane } from '../../test/lab/control-plane.ts';
import { type Contender, floor, kubectlLoop } from './baselines.ts';
import { emptyNamespace, race } from './race.ts';
import { probed, warm, wholeProcess } from './wavegate.ts';
import { LARGE, ONE_WAVE, REFERENCE, SMALL, TEN_WAVES, type Workload } from './workloads.ts';

const ROUNDS = Number(process.env.BENCH_ROUNDS) || 5;
const SCALE_ROUNDS = Math.min(ROUNDS, 3);

interface Row {
  readonly cells: readonly [what: string, figure: string, against: string];
  readonly target?: readonly [text: string, met: boolean];
}

const seconds = (value: number) => `${value.toFixed(2)} s`;
const ratio = (value: number, base: number, of = 'the floor') => `${(value / base).toFixed(2)} × ${of}`;
const on = (workload: Workload, contender: Contender) => (namespace: string) =>
  contender(workload, namespace);

/** A new control plane, with both it and the worker warmed up. */
async function withPlane(
  audit: boolean,
  use: (plane: ControlPlane, bare: Contender, worker: Contender) => Promise<Row[]>,
): Promise<Row[]> {
  const plane = await startControlPlane({ nodeInChildProcess: true, audit });
  const client = createClient(plane);
  const cluster = await connect({ kubeconfig: plane.kubeconfig });
  try {
    for (const contender of [floor(client), warm(cluster)])
      await contender(REFERENCE.slice(0, 2), await emptyNamespace(plane));
    return await use(plane, floor(client), warm(cluster));
  } finally {
    client.close();
    cluster.close();
    await plane.stop();
  }
}

async function speed(plane: ControlPlane, bare: Contender, worker: Contender): Promise<Row[]> {
  const waves = await race(plane, 'ten waves', ROUNDS, {
    floor: on(TEN_WAVES, bare),
    warm: on(TEN_WAVES, worker),
    kubectl: on(TEN_WAVES, kubectlLoop(plane)),
  });
  const rollout = await race(plane, 'reference rollout', ROUNDS, {
    floor: on(REFERENCE, bare),
    warm: on(REFERENCE, worker),
    process: on(REFERENCE, wholeProcess(plane)),
    kubectl: on(REFERENCE, kubectlLoop(plane)),
  });
  const timed = (what: string, value: number, base: number) =>
    [what, seconds(value), ratio(value, base)] as const;
  const atMost = (value: number, most: number) =>
    [`at most ${most} ×`, value <= most * rollout.floor] as const;
  return [
    { cells: ['Reference rollout: the floor', seconds(rollout.floor), ''] },
    {
      cells: timed('Reference rollout: a warm worker', rollout.warm, rollout.floor),
      target: atMost(rollout.warm, 1.05),
    },
    {
      cells: timed('Reference rollout: `wavegate sync`', rollout.process, rollout.floor),
      target: atMost(rollout.process, 1.15),
    },
    { cells: timed('Reference rollout: the kubectl loop', rollout.kubectl, rollout.floor) },
    { cells: ['Ten waves: the floor', seconds(waves.floor), ''] },
    {
      cells: timed('Ten waves: a warm worker', waves.warm, waves.floor),
      target: ['under 1 s', waves.warm < 1],
    },
    { cells: timed('Ten waves: the kubectl loop', waves.kubectl, waves.floor) },
  ];
}

async function scale(plane: ControlPlane, _: Contender, worker: Contender): Promise<Row[]> {
  const { small, large } = await race(plane, 'scale', SCALE_ROUNDS, {
    small: on(SMALL, worker),
    large: on(LARGE, worker),
  });
  const namespace = await emptyNamespace(plane);
  const requests = () =>
    plane
      .auditLog()
      .filter(({ userAgent, objectRef }) => userAgent === 'wavegate' && objectRef?.namespace === namespace);
  const { megabytes } = await probed(plane, LARGE, namespace);
  const first = requests();
  const mostOf = (verb: string) => {
    const byKind = groupBy(
      first.filter((entry) => entry.verb === verb),
      ({ objectRef }) => objectRef?.resource,
    );
    return Math.max(0, ...[...byKind.values()].map(({ length }) => length));
  };
  const [watches, lists, gets] = [mostOf('watch'), mostOf('list'), mostOf('get')];
  const start = performance.now();
  await worker(LARGE, namespace);
  const again = (performance.now() - start) / 1000;
  const writes = requests()
    .slice(first.length)
    .filter(({ verb }) => !['get', 'list', 'watch'].includes(verb)).length;
  return [
    { cells: ['200 objects: a warm worker', seconds(small), ''] },
    {
      cells: ['2,000 objects: a warm worker', seconds(large), ratio(large, small, '200 objects')],
      target: ['at most 12 ×', large <= 12 * small],
    },
    {
      cells: ['2,000 objects: peak memory of `wavegate sync`', `${Math.round(megabytes)} MB`, ''],
      target: ['under 300 MB', megabytes < 300],
    },
    {
      cells: ['2,000 objects: most reads of one kind', `${watches} watch, ${lists} list, ${gets} gets`, ''],
      target: ['one watch, no polling', watches === 1 && lists === 1 && gets === 0],
    },
    {
      cells: ['2,000 objects, unchanged', `${writes} writes, ${seconds(again)}`, ''],
      target: ['no writes', writes === 0],
    },
  ];
}

async function stalls(plane: ControlPlane): Promise<Row[]> {
  const { ms, stallMs } = await probed(plane, ONE_WAVE, await emptyNamespace(plane));
  const share = `${((100 * stallMs) / ms).toFixed(1)}% of the run`;
  return [
    { cells: ['One wave of 20,000 objects: `wavegate sync`', seconds(ms / 1000), ''] },
    {
      cells: ['One wave of 20,000 objects: its longest stall', seconds(stallMs / 1000), share],
      target: ['at most 5%', stallMs <= 0.05 * ms],
    },
  ];
}

export async function measure() {
  buildCli();
  const rows = [
    ...(await withPlane(false, speed)),
    ...(await withPlane(true, scale)),
    ...(await withPlane(false, stalls)),
  ];
  const lines = rows.map(({ cells, target }) => [
    ...cells,
    target ? `${target[0]}: ${target[1] ? 'met' : '**missed**'}` : '',
  ]);
  const table = [['Sync', 'Measured', 'Ratio', 'Target'], ['---', '---', '---', '---'], ...lines];
  return {
    markdown: table.map((cells) => `| ${cells.join(' | ')} |`).join('\n'),
    met: rows.every(({ target }) => target?.[1] ?? true),
  };
}
