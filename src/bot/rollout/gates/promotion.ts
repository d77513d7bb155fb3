// Judges what would enter an environment against the environments that it comes after.

import { targetOf } from '../../../catalog/history.ts';
import { formatDuration } from '../../../common/duration.ts';
import { memo } from '../../../common/memo.ts';
import { timeText } from '../../../common/time-text.ts';
import type { Target } from '../../../config/app.ts';
import { keyOfTarget, targetKey } from '../../../config/app.ts';
import type { Environment } from '../../../config/repo-config.ts';
import { isOwn } from '../../../deploy/plan-target.ts';
import { changedFields, imagesIn, isSameImage, isSameRepository } from '../../../plan/entering.ts';
import type { Plan } from '../../../plan/plan.ts';
import { isRecordOf } from '../../../plan/plan.ts';
import type { Revision, TargetRecord } from '../../../state/record.ts';
import { isHealthyOnBranch } from '../../../state/record.ts';
import { deploymentsOf, lastHealthyOnBranch, wasRolledBack } from '../../../state/revisions.ts';
import { isWell } from '../../../status/status.ts';
import type { Bot } from '../../bot.ts';
import type { Repo } from '../../repo.ts';
import { environmentOf } from '../../repo.ts';
import { readEnvironment } from '../../state.ts';
import { readSnapshot } from '../../status/refresh.ts';
import type { RolloutTarget } from '../targets.ts';
import { rolloutTargetOf } from '../targets.ts';
/** Something that would enter, and that an earlier environment has not proven. */
export interface Unproven {
  readonly environment: string;
  readonly what: string;
  /** When its soak ends. Null if it has not been healthy there. */
  readonly at: number | null;
  /** This very commit brings it to the earlier environment. */
  readonly due: boolean;
  /** It only has to see the earlier environment's rollout end, however that goes. */
  readonly lenient?: boolean;
  readonly unreadable?: boolean;
}

interface Scope {
  readonly bot: Bot;
  readonly repo: Repo;
  readonly branch: string;
}

/** The time by which what `fits` had been, or will have been, healthy for `soakMs`. Null if it never was. */
export function soakedAt(
  record: TargetRecord,
  fits: (revision: Revision) => boolean,
  soakMs: number,
): number | null {
  let since: number | null = null;
  for (const revision of deploymentsOf(record).toReversed()) {
    const at = Date.parse(revision.at);
    const healthy = fits(revision) && revision.result === 'succeeded' && revision.kind !== 'teardown';
    if (healthy && !wasRolledBack(record, revision)) since ??= at;
    else if (since !== null && at - since >= soakMs) break;
    else since = null;
  }
  return since === null ? null : since + soakMs;
}

const renders = (hash: string) => (revision: Revision) => isRecordOf(revision.renderHash, hash);

/** The same app in another environment, also where its name holds the environment's. */
function twinsOf({ catalog, target }: RolloutTarget, environment: string): Target[] {
  const names = [target.app.name, target.app.name.replace(target.environment ?? '', environment)];
  return catalog.targets.filter((it) => it.environment === environment && names.includes(it.app.name));
}

export function promotionJudge(
  scope: Scope,
  environment: Environment,
): (item: RolloutTarget) => Promise<Unproven[]> {
  const { bot, repo, branch } = scope;
  const history = repo.deployable(branch);
  const { soakMs } = environment;
  const statesOf = memo((name: string) => readEnvironment(bot, repo, environmentOf(repo, name)));
  const statusesOf = memo((name: string) => readSnapshot(bot, repo, { environment: name }));
  // Without a soak, another machine's clock running ahead is no reason to wait.
  const isOver = (at: number | null): boolean => at !== null && (soakMs === 0 || at <= bot.clock.now());
  const planOf = async (record: TargetRecord, { merge, commit, sources }: Revision): Promise<Plan | null> => {
    const id = merge ?? commit;
    return id ? history.planAt(id, targetOf(record), sources) : null;
  };

  /** A revision of format 1 names no images, so it is rendered again. */
  async function withImages(record: TargetRecord): Promise<TargetRecord> {
    const revisions = record.revisions.map(async (revision) => {
      const plan = revision.images || revision.result !== 'succeeded' ? null : await planOf(record, revision);
      return plan ? { ...revision, images: imagesIn(plan) } : revision;
    });
    return { ...record, revisions: await Promise.all(revisions) };
  }

  /** The earlier environment's render counts only as far as what it has not proven is also what enters here. */
  async function content(item: RolloutTarget, twin: RolloutTarget, name: string): Promise<Unproven[]> {
    const plan = await twin.plan().catch(() => null);
    const at = plan && soakedAt(twin.record, renders(plan.renderHash), soakMs);
    if (isOver(at)) return [];
    const proven = deploymentsOf(twin.record).find((it) =>
      isOver(soakedAt(twin.record, renders(it.renderHash), soakMs)),
    );
    const live = lastHealthyOnBranch(item.record);
    const [there, here] = await Promise.all([
      proven && planOf(twin.record, proven),
      live && planOf(item.record, live),
    ]);
    const unproven = plan && there && changedFields(there, plan, environment.promoteImages);
    const entering = here && changedFields(here, await item.plan(), environment.promoteImages);
    const lenient = Boolean(unproven && entering && ![...entering].some((field) => unproven.has(field)));
    return lenient && at !== null
      ? []
      : [
          {
            environment: name,
            what: `this version of ${item.target.app.name}`,
            at,
            due: plan !== null,
            lenient,
          },
        ];
  }

  async function images(entering: readonly string[], twin: RolloutTarget, name: string): Promise<Unproven[]> {
    const coming = await twin.plan().then(imagesIn, () => []);
    const record = await withImages(twin.record);
    const status = isOwn(twin.target)
      ? undefined
      : (await statusesOf(name)).find((it) => targetKey(it) === keyOfTarget(twin.target));
    const running = [...coming, ...(status?.images ?? []), ...(lastHealthyOnBranch(record)?.images ?? [])];
    return entering.flatMap((image): Unproven[] => {
      if (!running.some((other) => isSameRepository(image, other))) return [];
      const has = (some: readonly string[] = []): boolean => some.some((other) => isSameImage(image, other));
      // Argo CD and Flux keep no history of images, so there it must be healthy now.
      const runsNow =
        status?.state === 'live' && status.result !== 'failed' && isWell(status.health) && has(status.images);
      const at = runsNow
        ? Date.parse(status.since ?? status.checkedAt) + soakMs
        : soakedAt(record, (it) => has(it.images), soakMs);
      return isOver(at) ? [] : [{ environment: name, what: `the image ${image}`, at, due: has(coming) }];
    });
  }

  return async (item) => {
    const plan = environment.after.length > 0 ? await item.plan() : null;
    // What was healthy here may always come back.
    if (!plan || item.record.revisions.some((it) => isHealthyOnBranch(it) && renders(plan.renderHash)(it)))
      return [];
    const known = environment.promoteImages
      ? (await withImages(item.record)).revisions.filter(isHealthyOnBranch).flatMap((it) => it.images ?? [])
      : null;
    const entering = known
      ? imagesIn(plan).filter((image) => !known.some((old) => isSameImage(image, old)))
      : [];
    const pins = await item.sources();
    const found: Unproven[] = [];
    for (const name of environment.after) {
      const states = await statesOf(name);
      for (const target of twinsOf(item, name)) {
        const twin = rolloutTargetOf({ ...scope, states }, item.catalog, target, item.commit, {
          pinsFor: () => pins,
        });
        if (twin.cluster?.error)
          return [{ environment: name, what: 'this', at: null, due: false, unreadable: true }];
        if (isOwn(target)) found.push(...(await content(item, twin, name)));
        if (entering.length > 0) found.push(...(await images(entering, twin, name)));
      }
    }
    return found;
  };
}

export type Promotion =
  | { readonly state: 'ready' }
  /** `until` is null while the earlier environment is still rolling out. */
  | { readonly state: 'waiting'; readonly until: number | null; readonly message: string }
  | { readonly state: 'blocked'; readonly message: string };

/** `isUnderWay` says whether an earlier environment is yet to get this commit. */
export function promotionOf(
  app: string,
  found: readonly Unproven[],
  soakMs: number,
  isUnderWay: (environment: string) => boolean,
): Promotion {
  const lacking = found.filter(({ at }) => at === null);
  const blocked = lacking.find((it) => !it.lenient && !(it.due && isUnderWay(it.environment)));
  if (blocked)
    return {
      state: 'blocked',
      message: blocked.unreadable
        ? `${blocked.environment} cannot be read, so it is unknown whether this was healthy there.`
        : `Not promoted: ${blocked.what} has not been healthy in ${blocked.environment}.`,
    };
  const awaited = lacking.find(({ environment }) => isUnderWay(environment));
  if (awaited)
    return {
      state: 'waiting',
      until: null,
      message: `Waiting for ${app} to be healthy in ${awaited.environment}.`,
    };
  const [latest] = found.toSorted((a, b) => (b.at ?? 0) - (a.at ?? 0));
  if (!latest?.at) return { state: 'ready' };
  const message = `Soaking in ${latest.environment} for ${formatDuration(soakMs)}, until ${timeText(new Date(latest.at).toISOString())}.`;
  return { state: 'waiting', until: latest.at, message };
}
