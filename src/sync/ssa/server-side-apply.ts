import type { Patch, WriteOptions } from '../../cluster/cluster.ts';
import { hasStatus } from '../../cluster/errors.ts';
import { listOf } from '../../common/words.ts';
import { hookPhasesOf } from '../../manifest/annotations.ts';
import { jsonEqual, objectAt } from '../../manifest/json.ts';
import { groupKind, type KubeObject } from '../../manifest/manifest.ts';
import { runsToCompletion } from '../../manifest/pods.ts';
import { describe, type Resource } from '../../manifest/resource.ts';
import { syncOptionsOf } from '../../manifest/sync-options.ts';
import { isOwnedBy } from '../../state/owner.ts';
import type { LiveDiff } from '../diff/compare.ts';
import { type Wanted, wantedOver } from '../diff/desired.ts';
import { marked } from '../diff/sendable.ts';
import { uidOf, versionOf } from '../live/cache.ts';
import type { SyncTarget } from '../request.ts';
import { ownershipPatch } from './adopt.ts';
import { applyLeniently } from './lenient.ts';
import { preApplyPatch, withoutPreApplyPatch } from './pre-patch.ts';

/** No object ever has this version, so an apply that carries it can create an object but not change one. */
const ONLY_IF_ABSENT = '1';

export function wantedFor(
  subject: SyncTarget,
  diff: LiveDiff,
  resource: Resource,
  live: KubeObject | null,
): Wanted {
  const { app } = subject.plan.target;
  return wantedOver(marked(resource, subject.owner), live, {
    resource,
    app,
    autoscaled: diff.autoscaled.has(resource.key),
  });
}

/** An object without what the server keeps for itself. */
export function withoutServerFields(object: KubeObject): KubeObject {
  const { labels, annotations, finalizers } = objectAt(object, 'metadata');
  return { ...object, status: undefined, metadata: { labels, annotations, finalizers } };
}

export function equalButForServerFields(a: KubeObject, b: KubeObject): boolean {
  return jsonEqual(withoutServerFields(a), withoutServerFields(b));
}

function basedOn(object: KubeObject, live: KubeObject | null): KubeObject {
  const metadata = {
    ...objectAt(object, 'metadata'),
    resourceVersion: live ? versionOf(live) : ONLY_IF_ABSENT,
  };
  return { ...object, metadata: live ? { ...metadata, uid: uidOf(live) } : metadata };
}

/**
 * Makes an object, and fails with a 409 if its name is taken. A create and an apply refuse different things,
 * so a dry run must use the same one as the run.
 */
export function writeNew(
  subject: SyncTarget,
  object: KubeObject,
  options: WriteOptions,
): Promise<KubeObject> {
  const { validate, replace } = syncOptionsOf(object, subject.plan.target.app.syncOptions);
  const strict = { ...options, strict: validate };
  return replace || (runsToCompletion(groupKind(object)) && hookPhasesOf(object))
    ? subject.cluster.create(object, strict)
    : applyLeniently(subject.cluster, basedOn(object, null), { ...strict, force: true });
}

/** What a real write would give, with nothing stored. */
export function tryWrite(
  subject: SyncTarget,
  wanted: KubeObject,
  live: KubeObject | null,
): Promise<KubeObject> {
  if (!live) return writeNew(subject, wanted, { dryRun: true });
  const { validate, replace } = syncOptionsOf(wanted, subject.plan.target.app.syncOptions);
  const options = { dryRun: true, strict: validate };
  if (replace) return subject.cluster.replace(basedOn(wanted, live), options);
  return applyLeniently(subject.cluster, withoutPreApplyPatch(live, wanted), { ...options, force: true });
}

export interface Write {
  readonly resource: Resource;
  readonly wanted: KubeObject;
  /** The object that the write is based on. If the cluster's differs by now, the write fails with a 409. */
  readonly live: KubeObject | null;
  readonly options: WriteOptions;
  readonly note: (message: string) => void;
}

export async function write(
  subject: SyncTarget,
  { resource, wanted, live, options, note }: Write,
): Promise<KubeObject> {
  if (!live) return writeNew(subject, wanted, options);
  const { cluster } = subject;
  const settings = syncOptionsOf(wanted, subject.plan.target.app.syncOptions);
  const strict = { ...options, strict: settings.validate };
  if (settings.replace) return cluster.replace(basedOn(wanted, live), strict);

  const adopting = settings.migrateFieldOwners && !isOwnedBy(live, subject.owner);
  const patched = async (object: KubeObject, patch: Patch | null): Promise<KubeObject> =>
    patch ? cluster.patch(resource.id, patch, options) : object;
  const ours = await patched(live, ownershipPatch(live, adopting));
  const prepared = await patched(ours, preApplyPatch(ours, wanted));
  // That patch's own fields.
  const current = await patched(prepared, ownershipPatch(prepared, false));
  try {
    return await applyLeniently(cluster, basedOn(wanted, current), { ...strict, force: false });
  } catch (error) {
    const conflicts = hasStatus(error, 409)
      ? error.causes.filter(({ reason }) => reason === 'FieldManagerConflict')
      : [];
    if (conflicts.length === 0) throw error;
    const result = await applyLeniently(cluster, basedOn(wanted, current), { ...strict, force: true });
    const fields = conflicts.map(
      ({ field, message }) => `${field.slice(1)} (set by ${/"([^"]*)"/.exec(message)?.[1]})`,
    );
    note(`${describe(resource.id)}: overwrote ${listOf(fields, 5)}.`);
    return result;
  }
}
