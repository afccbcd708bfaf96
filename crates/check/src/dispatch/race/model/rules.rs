//! What each access and barrier means in the memory model of the shader's dialect.

use warpscope_kernel::{
    Access, AccessKind, Atomic, Barrier, Class, Kernel, Scope, Semantics, Site, SiteId,
};
use warpscope_shader::Dialect;

/// The storage classes that barriers order separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Domain {
    Shared,
    Buffer,
    Image,
}

impl Domain {
    pub const ALL: [Self; 3] = [Self::Shared, Self::Buffer, Self::Image];

    pub fn of(class: Class) -> Option<Self> {
        match class {
            Class::Private => None,
            Class::Shared => Some(Self::Shared),
            Class::Buffer | Class::Uniform | Class::Counter => Some(Self::Buffer),
            Class::Image | Class::Texture => Some(Self::Image),
        }
    }

    /// The furthest apart that two invocations can be and still share such memory.
    pub fn reach(self) -> Scope {
        if self == Self::Shared { Scope::Workgroup } else { Scope::Device }
    }

    fn semantics(self) -> Semantics {
        match self {
            Self::Shared => Semantics::WORKGROUP_MEMORY,
            Self::Buffer => Semantics::UNIFORM_MEMORY,
            Self::Image => Semantics::IMAGE_MEMORY,
        }
    }
}

/// How an access touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Mode {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::AtomicRead, Self::AtomicWrite];

    pub fn of(kind: AccessKind) -> Self {
        match kind {
            AccessKind::Load => Self::Read,
            AccessKind::Store => Self::Write,
            AccessKind::Atomic(Atomic::Load) => Self::AtomicRead,
            AccessKind::Atomic(_) => Self::AtomicWrite,
        }
    }

    /// For a set of modes.
    #[inline(always)]
    pub fn bit(self) -> u8 {
        1 << self as u8
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct AccessRule {
    pub domain: Domain,
    pub mode: Mode,
    /// How far an atomic is atomic. `Invocation` for a plain access.
    pub atomicity: Scope,
    /// How far its write can be seen, once it is ordered.
    pub available: Scope,
    /// From how far it sees writes that are ordered before it.
    pub visible: Scope,
    /// A WGSL store to one component may write all these bytes of the vector.
    pub whole_vector: Option<u32>,
}

/// The ordering of a barrier or an atomic.
#[derive(Clone, Copy, Debug)]
pub struct Fence {
    domains: [bool; 3],
    scope: Scope,
    pub releases: bool,
    pub acquires: bool,
}

impl Fence {
    /// How far it orders accesses to this domain.
    pub fn scope(&self, domain: Domain) -> Option<Scope> {
        self.domains[domain as usize].then(|| self.scope.min(domain.reach()))
    }

    /// How far it orders any domain.
    pub fn widest_scope(&self) -> Scope {
        let scopes = Domain::ALL.into_iter().filter_map(|domain| self.scope(domain));
        scopes.max().unwrap_or(Scope::Invocation)
    }
}

pub struct Rules {
    /// By site. `None` for private memory and for what is no access.
    accesses: Vec<Option<AccessRule>>,
    fences: Vec<Option<Fence>>,
}

impl Rules {
    pub fn new(kernel: &Kernel, dialect: Dialect) -> Self {
        let wgsl = dialect.follows_wgsl();
        let sites = &kernel.function.sites;
        // Departure: these count wherever in the kernel they stand.
        let flags = [Semantics::MAKE_AVAILABLE, Semantics::MAKE_VISIBLE];
        let flushes = Domain::ALL.map(|domain| flags.map(|flag| widest(sites, domain, flag)));
        let rule = |access: &Access| {
            let domain = Domain::of(access.class)?;
            let (mode, declared) = (Mode::of(access.kind), access.coherence);
            // Departure: shared memory always counts as coherent and non-private.
            let implied = match domain {
                Domain::Shared => Scope::Workgroup,
                _ if dialect.is_coherent_within_workgroup() && access.class != Class::Texture => {
                    Scope::Workgroup
                }
                _ => Scope::Invocation,
            };
            let [available, visible] = flushes[domain as usize].map(|flushed| {
                let flushed = if access.non_private || mode.is_atomic() { flushed } else { None };
                flushed.max(declared).map_or(implied, |scope| scope.max(implied))
            });
            let atomicity = if mode.is_atomic() {
                declared.unwrap_or(Scope::Device)
            } else {
                Scope::Invocation
            };
            let vector = access.memory().and_then(|shape| shape.vector_bytes);
            let whole_vector = vector.filter(|_| wgsl && mode == Mode::Write);
            Some(AccessRule { domain, mode, atomicity, available, visible, whole_vector })
        };
        Self {
            accesses: sites.iter().map(|site| rule(site.access()?)).collect(),
            fences: sites.iter().map(|site| fence(site, wgsl)).collect(),
        }
    }

    #[inline]
    pub fn access(&self, site: SiteId) -> Option<&AccessRule> {
        self.accesses[site.index()].as_ref()
    }

    #[inline]
    pub fn fence(&self, site: SiteId) -> Option<&Fence> {
        self.fences[site.index()].as_ref()
    }

    pub fn fences(&self) -> impl Iterator<Item = &Fence> {
        self.fences.iter().flatten()
    }

    /// Whether the kernel has an acquire of this domain anywhere.
    pub fn acquires(&self, domain: Domain) -> bool {
        self.fences().any(|fence| fence.acquires && fence.scope(domain).is_some())
    }

    /// Whether a site is a workgroup barrier that orders all of shared memory by itself.
    #[inline]
    pub fn settles_shared_memory(&self, kernel: &Kernel, site: SiteId) -> bool {
        let fence = self.fence(site).filter(|fence| fence.releases && fence.acquires);
        fence.is_some_and(|fence| fence.scope(Domain::Shared) == Some(Scope::Workgroup))
            && kernel.function.site(site).barrier().is_some_and(Barrier::stops_workgroup)
    }

    /// Whether barriers could order some of a workgroup's accesses so far, and leave others. They
    /// cannot if there is no subgroup barrier, and each release either comes just before a
    /// workgroup barrier, so that all make it, or is outdone by the next one.
    pub fn can_order_part_of_a_workgroup(&self, kernel: &Kernel, domain: Domain) -> bool {
        let function = &kernel.function;
        let stops = |site: &Site| site.barrier().is_some_and(Barrier::stops_workgroup);
        let mut fences = function.sites.iter().zip(&self.fences);
        if !self.acquires(domain) || fences.all(|(site, fence)| fence.is_none() || stops(site)) {
            return false;
        }
        let (mut has_lone_release, mut has_bare_barrier) = (false, false);
        for block in &function.blocks {
            let mut has_just_released = false;
            for (id, site) in block.instructions.iter().filter_map(|i| function.site_of(i)) {
                let fence = self.fence(id).filter(|fence| fence.releases);
                let releases = fence.and_then(|f| f.scope(domain)) >= Some(Scope::Workgroup);
                match site.barrier().map(|barrier| barrier.execution) {
                    _ if stops(site) => {
                        has_bare_barrier |= !std::mem::take(&mut has_just_released) && !releases;
                    }
                    Some(Some(Scope::Subgroup)) => return true,
                    Some(_) => has_just_released |= releases,
                    None if self.access(id).is_some_and(|rule| rule.domain == domain) => {
                        has_lone_release |= std::mem::take(&mut has_just_released) || releases;
                    }
                    None => has_lone_release |= releases,
                }
            }
            has_lone_release |= has_just_released;
        }
        has_lone_release && has_bare_barrier
    }
}

fn ordering(site: &Site) -> Option<(Scope, Semantics)> {
    match site.access() {
        Some(access) => access
            .orders_memory()
            .then(|| (access.coherence.unwrap_or(Scope::Device), access.semantics)),
        None => site.barrier().map(|barrier| (barrier.memory, barrier.semantics)),
    }
}

/// The widest scope at which the kernel makes a whole domain available, or visible.
fn widest(sites: &[Site], domain: Domain, flag: Semantics) -> Option<Scope> {
    let orderings = sites.iter().filter_map(ordering);
    let flushing = orderings.filter(|(_, semantics)| semantics.contains(flag | domain.semantics()));
    flushing.map(|(scope, _)| scope).max()
}

fn fence(site: &Site, wgsl: bool) -> Option<Fence> {
    let (scope, semantics) = ordering(site)?;
    let named = Domain::ALL.map(|domain| semantics.contains(domain.semantics()));
    // naga's `subgroupBarrier()` names no storage class.
    let everything = wgsl && semantics.contains(Semantics::SUBGROUP_MEMORY);
    Some(Fence {
        domains: named.map(|named| named || everything),
        scope: if wgsl { scope.min(Scope::Workgroup) } else { scope },
        // Departure: old compilers name storage classes but no ordering, and mean both.
        releases: !semantics.contains(Semantics::ACQUIRE),
        acquires: !semantics.contains(Semantics::RELEASE),
    })
}
