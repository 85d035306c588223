"""How a game is played. Each method is one step function; call it with a step: `EGM(step=0.01)`."""

from .classic import agda as AGDA
from .classic import egm as EGM
from .classic import egplus as EGPlus
from .classic import flow as Flow
from .classic import gda as GDA
from .classic import lookahead as Lookahead
from .classic import ppm as PPM
from .memory import adam as Adam
from .memory import alex as Alex
from .memory import momentum as Momentum
from .memory import oadam as OAdam
from .memory import ogda as OGDA
from .memory import rmsprop as RMSprop
from .proximal import mirrorprox as MirrorProx
from .proximal import mwu as MWU
from .proximal import omwu as OMWU
from .proximal import pdhg as PDHG
from .proximal import replicator as Replicator
from .second_order import cgd as CGD
from .second_order import consensus as Consensus
from .second_order import hamiltonian as Hamiltonian
from .second_order import ridge as Ridge
from .second_order import sga as SGA
from .shaping import lola as LOLA
from .shaping import stackelberg as Stackelberg

__all__ = [
    "AGDA",
    "CGD",
    "EGM",
    "GDA",
    "LOLA",
    "MWU",
    "OGDA",
    "OMWU",
    "PDHG",
    "PPM",
    "SGA",
    "Adam",
    "Alex",
    "Consensus",
    "EGPlus",
    "Flow",
    "Hamiltonian",
    "Lookahead",
    "MirrorProx",
    "Momentum",
    "OAdam",
    "RMSprop",
    "Replicator",
    "Ridge",
    "Stackelberg",
]  # fmt: skip

BUILT_IN = {
    rule.name: rule
    for rule in (
        *(Flow, GDA, AGDA, EGM, OGDA, PPM, EGPlus, Momentum, Lookahead, Adam, RMSprop),
        *(Consensus, SGA, CGD, Hamiltonian, Ridge),
        *(MWU, OMWU, MirrorProx, Replicator, PDHG),
        *(Alex, OAdam, LOLA, Stackelberg),
    )
}
