import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { addressTaken } from '../../../../src/risk/rules/validity/address-taken.ts';
import { duplicateListKey } from '../../../../src/risk/rules/validity/duplicate-list-key.ts';
import { invalidName } from '../../../../src/risk/rules/validity/invalid-name.ts';
import { tooLarge } from '../../../../src/risk/rules/validity/too-large.ts';
import { startControlPlane } from '../../../lab/control-plane.ts';
import { findingsOf, testRule } from '../../harness.ts';
import {
  annotated,
  argo,
  deployment,
  flux,
  generated,
  helmRelease,
  hook,
  job,
  nodePort,
  plain,
  service,
} from './objects.ts';

const env = (...names) => ({ container: { env: names.map((name) => ({ name, value: 'x' })) } });
const dns = (...protocols) =>
  service('dns', {
    ports: protocols.map((protocol) => ({ name: protocol.toLowerCase(), port: 53, protocol })),
  });
const warning = { severity: 'warning' };

testRule(duplicateListKey, {
  fires: {
    'client-side apply accepts it': { head: [deployment(env('A', 'A'))], app: argo, finds: warning },
    'wavegate applies the last variable': { head: [deployment(env('A', 'A'))], finds: warning },
    'a variable that expands its namesake': {
      head: [
        deployment({
          container: {
            env: [
              { name: 'A', value: '1' },
              { name: 'A', value: '$(A):2' },
            ],
          },
        }),
      ],
      finds: { severity: 'error' },
    },
    'a variable under Flux': { head: [deployment(env('A', 'A'))], app: flux, finds: { severity: 'error' } },
    'a hook Job is created, not applied': { head: [hook(env('A', 'A'))], finds: warning },
    'Helm may accept it': { head: [deployment(env('A', 'A'))], app: helmRelease, finds: warning },
    'a client-side patch deletes both': {
      base: [deployment(env('A', 'A'))],
      head: [deployment(env('A'))],
      app: argo,
      finds: { message: /deletes both/ },
    },
    'a client-side patch drops UDP': {
      base: [dns('TCP')],
      head: [dns('TCP', 'UDP')],
      app: argo,
      finds: { message: /53\/UDP/ },
    },
  },
  quiet: {
    'a second protocol, server-side': { base: [dns('TCP')], head: [dns('TCP', 'UDP')] },
    'a custom resource': {
      head: [{ ...deployment(env('A', 'A')), apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout' }],
    },
  },
});

const prefixed = (length) => [hook(generated(`${'a'.repeat(length - 1)}-`))];
testRule(invalidName, {
  fires: {
    'a generateName on an ordinary object': { head: [job(generated('m-'))] },
    'a generateName under a Kustomization': { head: prefixed(5), app: flux },
    "Argo CD's suffix": { head: prefixed(38), app: argo, finds: { fix: /37/ } },
    "a StatefulSet's revision label": {
      head: [{ ...deployment({ metadata: { name: 'a'.repeat(53) } }), kind: 'StatefulSet' }],
      finds: warning,
    },
  },
  quiet: {
    'a long prefix, which wavegate shortens': { head: prefixed(60) },
    'a variable of unknown value': { head: [plain('ConfigMap', `\${APP}`)], app: flux },
  },
});

const sized = (bytes, metadata?) => plain('ConfigMap', 'big', { data: { a: 'x'.repeat(bytes) } }, metadata);
testRule(tooLarge, {
  fires: { 'client-side apply': { head: [sized(270_000)], app: argo, finds: { fix: /ServerSideApply/ } } },
  quiet: {
    'server-side apply': { head: [sized(270_000)] },
    Replace: { head: [sized(270_000, annotated('sync-options', 'Replace=true'))], app: argo },
    Flux: { head: [sized(270_000)], app: flux },
  },
});

const ingress = (name, spec = {}, annotations = {}) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'Ingress',
  metadata: { name, annotations },
  spec: { rules: [{ host: 'shop.example.com', http: { paths: [{ path: '/' }] } }], ...spec },
});
const renamed = { base: [nodePort('old')], head: [nodePort('new')] };
const onNew = { on: 'Service/new', related: ['Service/old'], severity: 'error' };
testRule(addressTaken, {
  fires: {
    'a rename without pruning': { ...renamed, app: { prune: false }, finds: onNew },
    'a rename with PruneLast': { ...renamed, app: { syncOptions: ['PruneLast=true'] }, finds: onNew },
    'a rename under Flux': { ...renamed, app: flux, finds: onNew },
    'the newcomer is blamed': {
      base: [nodePort('old')],
      head: [nodePort('old'), nodePort('new')],
      finds: onNew,
    },
    'another app': { head: [nodePort('new')], neighbours: [nodePort('old')], finds: warning },
    'a host and path': { head: [ingress('a'), ingress('b')], finds: warning },
  },
  quiet: {
    'pruned first': renamed,
    'the holder is gone already': {
      ...renamed,
      app: { prune: false },
      exists: { '/Service/shop/old': false },
    },
    'another class': { head: [ingress('a'), ingress('b', { ingressClassName: 'internal' })] },
    'a canary': { head: [ingress('a'), ingress('b', {}, { 'nginx.ingress.kubernetes.io/canary': 'true' })] },
  },
});

describe('against the API server', () => {
  let plane;
  beforeAll(async () => {
    plane = await startControlPlane();
  }, 180_000);
  afterAll(() => plane?.stop());

  async function accepts(object, dryRun = true) {
    const root = object.apiVersion === 'v1' ? 'api' : 'apis';
    const path = `/${root}/${object.apiVersion}/namespaces/default/${object.kind.toLowerCase()}s/${object.metadata.name}`;
    const query = `?fieldManager=test${dryRun ? '&dryRun=All' : ''}`;
    return (await plane.api('PATCH', path + query, object, 'application/apply-patch+yaml')).status < 300;
  }
  const blocks = (...head) =>
    [duplicateListKey, invalidName, tooLarge, addressTaken]
      // Flux sends a manifest as it is, as these tests do.
      .flatMap((rule) => findingsOf(rule, { head, app: rule === duplicateListKey ? flux : {} }))
      .some(({ severity }) => severity === 'error');

  it('blocks exactly the names that it refuses', async () => {
    const cronJob = {
      apiVersion: 'batch/v1',
      kind: 'CronJob',
      spec: { schedule: '@yearly', jobTemplate: { spec: job().spec } },
    };
    const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role' };
    const kinds = [
      plain('Secret', ''),
      dns('TCP'),
      deployment(),
      { ...deployment(), kind: 'StatefulSet' },
      job(),
      cronJob,
      role,
    ];
    const names = [
      'Ab',
      'a_b',
      'a.b',
      'a..b',
      'a-',
      'a:b',
      ...[52, 53, 63, 64, 253, 254].map((length) => 'a'.repeat(length)),
    ];
    for (const object of kinds.flatMap((kind) => names.map((name) => ({ ...kind, metadata: { name } })))) {
      expect(blocks(object), `${object.kind} ${object.metadata.name}`).toBe(!(await accepts(object)));
    }
  });

  const twice = (item) => [item, item];
  const ports = (...list) => deployment({ container: { ports: list } });
  const volume = { name: 'v', emptyDir: {} };
  it.each(
    Object.entries({
      'a variable twice': [false, deployment(env('A', 'A'))],
      'a port twice': [false, ports({ containerPort: 1 }, { containerPort: 1, protocol: 'TCP' })],
      'TCP and UDP': [true, ports({ containerPort: 1 }, { containerPort: 1, protocol: 'UDP' })],
      'a port name twice': [false, ports({ containerPort: 1, name: 'a' }, { containerPort: 2, name: 'a' })],
      'a long port name': [false, ports({ containerPort: 1, name: 'a'.repeat(16) })],
      'a volume twice': [false, deployment({ pod: { volumes: twice(volume) } })],
      'a dot in a volume': [false, deployment({ pod: { volumes: [{ ...volume, name: 'a.b' }] } })],
      'a mount twice': [
        false,
        deployment({
          pod: { volumes: [volume] },
          container: { volumeMounts: twice({ name: 'v', mountPath: '/v' }) },
        }),
      ],
      'a pull secret twice': [false, deployment({ pod: { imagePullSecrets: twice({ name: 'a' }) } })],
      'an init container named like a container': [
        false,
        deployment({ pod: { initContainers: [{ name: 'api', image: 'a' }] } }),
      ],
      'a Service port twice': [false, dns('TCP', 'TCP')],
      'a plus in a label': [false, job({ labels: { version: '1.0+a' } })],
      'a long Job with its own selector': [
        true,
        job({
          metadata: { name: 'a'.repeat(64) },
          labels: { a: 'b' },
          spec: { manualSelector: true, selector: { matchLabels: { a: 'b' } } },
        }),
      ],
      'data at the limit': [true, sized(2 ** 20)],
      'data over the limit': [false, sized(2 ** 20 + 1)],
      'base64 at the limit': [
        true,
        plain('Secret', 's', { data: { a: Buffer.alloc(2 ** 20).toString('base64') } }),
      ],
      'annotations at the limit': [true, sized(1, { annotations: { a: 'x'.repeat(2 ** 18 - 1) } })],
      'annotations over the limit': [false, sized(1, { annotations: { a: 'x'.repeat(2 ** 18) } })],
      'a request over the limit': [false, deployment({ container: { args: ['x'.repeat(3 * 2 ** 20)] } })],
    }),
  )('agrees on %s', async (_, [valid, object]) => {
    expect({ accepted: await accepts(object), blocked: blocks(object) }).toEqual({
      accepted: valid,
      blocked: !valid,
    });
  });

  it('agrees that a node port is taken for every protocol', async () => {
    const [first, second] = [nodePort('first'), nodePort('second', {}, 'UDP')];
    expect([await accepts(first, false), await accepts(second, false), blocks(first, second)]).toEqual([
      true,
      false,
      true,
    ]);
  });
});
